// Package examples holds the programs of docs/patterns.md, and the test that keeps the two alike.
package examples
