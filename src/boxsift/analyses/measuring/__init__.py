"""The conditions that boxsift measures for itself."""
