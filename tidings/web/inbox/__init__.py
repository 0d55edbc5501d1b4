"""What `/v1/me` needs beside its routes: tokens, cross-origin access and event streams."""
