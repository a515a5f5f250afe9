package transport

// NetworkStats counts what every role sees of the network, since it opened.
type NetworkStats struct {
	// Malformed counts foreign, truncated, corrupt and implausible datagrams.
	Malformed uint64
	// Unknown counts datagrams of a later release that were skipped.
	Unknown uint64
	// SecretMismatches counts datagrams that none of the node's secrets
	// opens, and unsealed ones that reached a sealed node.
	SecretMismatches uint64
	// Replayed counts control messages that came twice or from the wrong address.
	Replayed uint64
	// OverLimit counts input refused because a table or queue was full.
	OverLimit uint64
	// Loggers is the number of other loggers that the node knows now.
	Loggers int
	// Interfaces has one entry for each network.
	Interfaces []InterfaceStats
}

// InterfaceStats describes one network of a node.
type InterfaceStats struct {
	Name string
	// Received counts valid datagrams from other nodes.
	Received uint64
	// Silent is true when other nodes are heard on the other network, but
	// none has been on this one for 3 seconds.
	Silent bool
	// Overflows counts packets that the kernel dropped at full socket buffers.
	Overflows uint64
	// SendErrors counts sends that the kernel refused.
	SendErrors uint64
	// Offload says whether segmentation offload is in use, and
	// OffloadFallbacks how often a send had to be repeated without it.
	Offload          bool
	OffloadFallbacks uint64
	// ReceiveBuffer is the bytes that the kernel granted for each socket.
	ReceiveBuffer int
}
