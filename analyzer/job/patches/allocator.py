import os


def use_expandable_segments(variable: str) -> None:
    """Adds the setting to the variable, and keeps the allocator's other settings."""
    own = os.environ.get(variable, "")
    if "expandable_segments" not in own:
        os.environ[variable] = f"{own},expandable_segments:True".lstrip(",")
