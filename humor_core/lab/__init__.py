"""All that is stateful: settings, tables, jobs, services and the embedded servers."""
