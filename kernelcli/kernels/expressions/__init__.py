"""Text that users write: kernel expressions, and the arithmetic inside them."""
