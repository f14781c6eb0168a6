"""What can be run: competitions, their splits and medals, and agents."""
