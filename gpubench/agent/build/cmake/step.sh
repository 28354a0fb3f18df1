# Runs one of ninja's commands under the tracer, and leaves a folder that steps.py reads.
# The arguments are the step's kind, its source if it is a compile, and its outputs.
#
# The command is that of the shell that started this script: ninja has no way to quote it. Run a
# second time, it finds GPUBENCH_TRACE set, and goes on to its work.

step=$(mktemp -d "$PWD/.gpubench/running/XXXXXX") || exit
printf '%s\0' "$@" >"$step/subject"
tr '\0' '\n' <"/proc/$PPID/cmdline" | tail -n 1 >"$step/command"
command=$(cat "$step/command")
: >"$step/trace"
GPUBENCH_TRACE=$step/trace LD_PRELOAD="$GPUBENCH_TRACER $LD_PRELOAD" \
    /bin/sh -c "$command" >"$step/said" 2>&1 &
wait $!
status=$?
echo "$! $status" >"$step/draft" && mv "$step/draft" "$step/ended" && exit $status
