"""The crash test: real processes under faults, judged from outside. See docs/crash-test.md."""
