"""What ``import streamminer`` offers: mining in this process, with no servers."""
