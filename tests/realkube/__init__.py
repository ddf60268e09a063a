from tests.realkube.control_plane import PROGRAMS, ControlPlane, program, until
from tests.realkube.referee import judge, schedule

__all__ = ["PROGRAMS", "ControlPlane", "judge", "program", "schedule", "until"]
