"""The GRU sentence encoder of Kiros et al. (2015), with their decoders or a contrastive loss."""
