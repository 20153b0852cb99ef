"""The page on which people ask "what if?". Only `app`, `page`, the tabs and `events` know Gradio."""
