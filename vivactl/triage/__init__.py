"""The morning, one task at a time. The command and the workbench share all but the drawing."""
