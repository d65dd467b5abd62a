//! The support console, over HTTP and in a browser.
