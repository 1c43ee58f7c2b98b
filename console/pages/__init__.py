"""The pages. Each is plain HTML that `static/console.js` keeps fresh."""
