// The bare address leads a browser that has had the link to its pages. Unlike a cookie, this storage is for one port.
if (location.pathname === "/" && !location.search && localStorage.root) location.replace(localStorage.root + "/");
