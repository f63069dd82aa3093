"""Models, the network description, and the engines that run equations."""
