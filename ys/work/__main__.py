"""The worker's entry point for a runner of ys 0.1, which may outlive an upgrade."""

from ys.worker.main import main

main()
