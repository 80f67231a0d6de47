"""What all formats share about values, whatever their encoding."""
