"""A server's environment, as far as the checks before its start need it."""

from gpubench.agent.environment import environment
from gpubench.contract.server_state import ServerPlan


def environment_of(plan: ServerPlan) -> dict[str, str]:
    """Without its secrets."""
    own = {name: value.text for name, value in plan.recipe.env.items() if not value.secret}
    return {**environment(plan.site), **own}
