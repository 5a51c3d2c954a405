"""What runs on the device: encoding, labelling and explaining."""
