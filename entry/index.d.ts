export * from '#index';
