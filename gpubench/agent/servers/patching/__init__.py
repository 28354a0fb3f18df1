"""A recipe's `patches`: applied to copies of packages, which only its launch imports."""
