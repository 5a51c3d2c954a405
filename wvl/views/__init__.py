"""The app's HTML, without Gradio."""
