"""The worker's entry point for a runner of ys 0.1, which may outlive an upgrade."""

from ys.work.main import main

main()
