"""What a user holds: the six classes, and the public methods that they share."""
