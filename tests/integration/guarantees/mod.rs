//! Nothing is lost: the application's transaction, outages, crashes and several instances.
