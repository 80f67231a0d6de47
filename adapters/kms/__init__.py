"""Key management services, which wrap and unwrap data keys. `wiretag.encryption` exports them."""
