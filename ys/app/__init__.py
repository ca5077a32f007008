"""What a user can ask for, shared by the front ends."""
