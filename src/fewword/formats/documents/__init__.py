"""PDF, Word, PowerPoint, HTML, Markdown and e-mail, as blocks of text. `reading.py` is the way in."""
