"""The steps from a recording to a chain of filters. `wur.learn` puts them together."""
