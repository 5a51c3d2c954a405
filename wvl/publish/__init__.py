"""Uploading a checkpoint or a Space to the Hugging Face Hub."""
