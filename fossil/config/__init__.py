"""What the user asked for: configurations, fossil.toml and run options. Reading them runs nothing."""
