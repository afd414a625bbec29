"""What rows are reduced to: built once, asked many times, merged with +."""
