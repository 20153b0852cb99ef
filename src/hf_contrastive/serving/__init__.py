"""The page on which people ask "what if?". Only `app`, `page` and `events` know Gradio."""
