from omni_launch.cli import main

main(prog_name="omni-launch")
