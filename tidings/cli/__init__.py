"""Commands, and wiring roles into a process."""
