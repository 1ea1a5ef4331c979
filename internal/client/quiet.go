package client

// Quiet returns a client like c for work in the background: it emits no event and retries nothing.
// It shares c's transport, so only c is to be closed.
func (c *Client) Quiet() *Client {
	config := c.config
	config.OnEvent, config.Retries = nil, new(0)
	config.Identity = c.Identity()
	return New(config)
}
