"""A result as one web page, which holds its own styles, pictures and script, and so needs no network."""

from kernelcli.system.errors import InputError

MOST_FRAMES = 200


def check_frames(n_trials: int) -> None:
    """Refuse the page of a sweep that has more trials than its sliders may have frames."""
    if n_trials > MOST_FRAMES:
        raise InputError(
            f"--plot: a page draws every trial on one or two columns, up to {MOST_FRAMES}, and this sweep has "
            f"{n_trials:,}; use a smaller --grid, --set sweep.samples={MOST_FRAMES}, or a .png file"
        )
