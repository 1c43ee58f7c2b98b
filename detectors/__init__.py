"""The health state machine, the detectors and the guard rules. Pure: no I/O, no clock."""
