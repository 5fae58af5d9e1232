"""What the service tells its operators: metrics, health and logs."""
