//! Callbacks, metrics, the API reference, and an endpoint that faces the internet.
