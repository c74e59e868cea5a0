"""Running a program on videos, cameras and streams."""
