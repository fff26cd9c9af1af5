"""A service that knows no transport, and HTTP and MCP over it."""
