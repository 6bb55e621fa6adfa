"""New tokens for a pretrained encoder: the words of a corpus that it reads badly, each given one embedding."""
