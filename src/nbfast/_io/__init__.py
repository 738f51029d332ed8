"""What leaves or enters the process: the model file, and the report of the installation."""
