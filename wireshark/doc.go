// Package wireshark has no Go API. It holds seqcast.lua, a Wireshark dissector, and its tests.
package wireshark
