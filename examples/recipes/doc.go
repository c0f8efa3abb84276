// Package recipes shows common jobs done with peerlock. Each example is one file to
// copy from, and docs/recipes.md has its reasoning and its limits. There is nothing
// here to import.
package recipes
