"""jacl beside other runtimes, in one process. Run it as `python -m bench`."""
