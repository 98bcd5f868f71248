//! The flags that choose a device, a route and a cache.
