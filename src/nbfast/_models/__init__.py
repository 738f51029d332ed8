"""What a user holds: the six classes, and the public methods that they share.

`Model`, in model.py, is made of four mixins over the private `ModelCore`.
"""
