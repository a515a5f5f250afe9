// Package python tests subscriber.py, a subscriber written from
// docs/protocol.md that shares no code with the rest of the project.
package python
