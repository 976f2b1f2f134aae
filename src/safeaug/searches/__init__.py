"""Policy searches: the published methods, their controls, and the check on what they find."""
