FROM wiretag-test/base
RUN echo "loopback_users.guest = false" >/etc/rabbitmq/rabbitmq.conf
ENV HOME=/var/lib/rabbitmq LANG=C.UTF-8 PATH=/usr/lib/rabbitmq/bin:/usr/bin RABBITMQ_LOGS=-
USER rabbitmq
CMD ["rabbitmq-server"]
