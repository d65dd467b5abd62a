//! What the console's overview and dead-letter pages read.
