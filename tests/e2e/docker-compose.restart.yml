# For a second start on the same volumes. Started as root, a stand-in for the official image opens up the data
# folder's permissions, which Postgres then refuses. Either image leaves them alone under this user.
services:
  postgres:
    user: postgres
