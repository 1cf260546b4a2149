# Sidekiq insists on a file to require.
