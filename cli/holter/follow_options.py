"""What `run` and `ship`, the commands that follow logs, have in common."""

from holter.options import FOLDER, option

state_dir = option(
    "--state-dir",
    type=FOLDER,
    show_default="none: start from the beginning of the logs",
    help="A folder of its own, in which to keep its place across restarts.",
)
wait = option("--wait", is_flag=True, help="Wait for paths that do not exist yet, as a sidecar must.")
